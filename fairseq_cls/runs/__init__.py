"""Steps, locks, sweeps, results, processes and SLURM. It knows no method and no network."""
