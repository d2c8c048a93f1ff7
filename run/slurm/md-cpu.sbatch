#!/usr/bin/env bash
# tercet-md on CPU nodes:    run/submit md cpu --nodes=2 -- configs/md/A.namd
# The arguments are a NAMD config and any keywords to override, such as --numsteps 500000.
#SBATCH --job-name=tercet-md
#SBATCH --nodes=1
#SBATCH --time=1:00:00
#
# run/submit replaces these by the site file's, and adds its account and partition.
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=32
#
# Two minutes before the end the ranks are told to write a checkpoint. The job then returns to the
# queue, continues from there, and adds to the same log.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.log

# Slurm runs a copy of this file. With plain sbatch, submit from the project's root.
# shellcheck source=run/slurm/job.sh
source "${TERCET_ROOT:-$SLURM_SUBMIT_DIR}/run/slurm/job.sh" || exit 2
run_job md cpu "${@:-$TERCET_ROOT/configs/md/W.namd}"
