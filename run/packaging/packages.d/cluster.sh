# shellcheck shell=bash
# validate/cluster starts a Slurm of its own, which takes root; other users' tests skip it.
(($(id -u))) || need "Slurm" "slurmctld slurmd slurm-client munge" test -x /usr/sbin/slurmd -a \
    -x /usr/sbin/slurmctld -a -x /usr/sbin/munged -a -x /usr/bin/sbatch
