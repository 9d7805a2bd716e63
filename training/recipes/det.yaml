# Det: direct supervision, with no latent landmark.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [192, 96]
steps: 600
holdout: 0.05
answer: map
