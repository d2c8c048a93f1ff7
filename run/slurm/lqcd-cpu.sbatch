#!/usr/bin/env bash
# tercet-lqcd on CPU nodes:    run/submit lqcd cpu --nodes=2 -- configs/lqcd/A.ini
# Few ranks with many threads are fastest, since every cut of the lattice adds halos. To see the
# rank grid and the memory of a job first: tercet-lqcd CASE.ini --plan-ranks N
#SBATCH --job-name=tercet-lqcd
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
run_job lqcd cpu "${@:-$TERCET_ROOT/configs/lqcd/W.ini}"
