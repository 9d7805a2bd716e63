# The shipped `light_switches` model. docs/landmarks.md has the command.
kind: landmarks
categories: [light_switch]
on_wall: true
max_pixels: 409600
recheck: true

canvas: [192, 128]
steps: 3600
holdout: 0.2
pasted: 0.4
plates: 0.6
inverted_share: 0.12
drop_path: 0.1

training_data: >-
  Photos of NYU Depth v2 (Silberman et al. 2012), model-labelled; rendered plates.
  The backbone was pretrained on ImageNet.
licence: Research use. The copy of the photos states no licence.
