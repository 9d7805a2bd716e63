# The shipped `light_switches` model. docs/landmarks.md has the command.
kind: landmarks
categories: [light_switch]
on_wall: true
max_pixels: 409600
false_alarm_cost: 3

second_look: 48

canvas: [192, 128]
steps: 2800
holdout: 0.2
pasted: 0.5
plates: 0.5

training_data: >-
  Photos of NYU Depth v2 (Silberman et al. 2012), model-labelled; rendered plates.
  The backbone was pretrained on ImageNet.
licence: Research use. The copy of the photos states no licence.
