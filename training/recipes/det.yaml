# Det: direct supervision, with no latent landmark.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [256, 128]
steps: 6500
optimiser: muon
holdout: 0.05
answer: map
