# Three public sets, for a street model that knows the sidewalk and grass. Add `root:`, the folder that holds them.
classes: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, bicyclist, grass]
sets:
  - images: camvid/train
    labels: camvid/trainannot
    ids: [sky, building, pole, road, pavement, [tree, grass], sign, fence, car, pedestrian, bicyclist]
    weight: 1.9
  - images: sidewalks/train
    labels: sidewalks/trainannot
    ids: [&other [sky, building, pole, sign, fence, car, pedestrian, bicyclist], road, pavement, [], [tree, grass]]
    weight: 1.7
  - images: verges/train
    labels: verges/trainannot
    ids: [*other, road, pavement, grass, tree]
    weight: 0.55
    left_out: 0.1
