# The centres of boxes named `handle`, anywhere in an image. See docs/tutorial-handles.md.
kind: landmarks
categories: [handle]
unit: longer_side
tolerance: 0.5
max_pixels: 110592

canvas: [192, 192]
batch: 12
steps: 1400
holdout: 0.15
