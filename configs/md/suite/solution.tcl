# What all cases of the suite share: 397 atoms of a made-up solution, two chains in water. It has every
# bonded term, 1-4 parameters, an NBFIX, and atoms without Lennard-Jones.
structure       solution.psf
coordinates     solution.pdb
paraTypeCharmm  on
parameters      solution.prm
parameters      pairs.prm
exclude         scaled1-4
1-4scaling      0.4
cutoff          7
switchdist      5.5
temperature     300
seed            1
rigidTolerance  1e-12
outputEnergies  3
