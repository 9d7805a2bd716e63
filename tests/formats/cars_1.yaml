# The shipped `cars` model. docs/training.md has the command and every setting.
categories: [car]
auxiliary: [pedestrian]
# What the priors teach later must not be learned as background now.
ignore: [van, truck, tram, cyclist, person_sitting, misc]

steps: 9000
patches: 5
occluders: 5
drop_path: 0.1
quantise: true
extra_share: 0.12
rendered_share: 0.03

training_data: >-
  KITTI object (Geiger, Lenz, Urtasun 2012); car photos and boxes of Krause et al. (2013);
  NYU Depth v2 rooms (Silberman et al. 2012) as background; rendered streets.
  The backbone was pretrained on ImageNet.
licence: >-
  Research use. KITTI is CC BY-NC-SA 3.0, and the copies of the other data sets state no licence.
