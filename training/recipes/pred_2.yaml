# Pred 2: a chain of two latent landmarks.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [256, 128]
steps: 5200
optimiser: muon
holdout: 0.05
answer: chain
chain: 2
chain_stride: 8
reach: 25
