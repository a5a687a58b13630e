weights:
  upright_fit: 11.473
  worst_fit: 10.536
  solidity: 9.39
  tightness: 0.0
  breadth: 6.35
  support: 0.0
  agreement: 0.0
  converged: 0.0
bias: -13.884
bound_per_sigma: 3.54
bound_per_residual: 0.82
fitted_on: x
