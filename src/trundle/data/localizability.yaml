weights:
  upright_fit: 11.772
  worst_fit: 9.533
  solidity: 8.454
  tightness: 0.0
  breadth: 5.975
  support: 0.0
  agreement: 0.0
  converged: 0.0
bias: -13.412
bound_per_sigma: 3.29
bound_per_residual: 0.65
fitted_on: campus survey, simulated district 1, simulated district 2
