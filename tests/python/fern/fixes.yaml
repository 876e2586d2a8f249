command: [fern, serve]
context: [--context]
splits: [[--ranks]]
fit_may_change: [--dtype]
costs:
  '--dtype *': It runs in $VALUE.
