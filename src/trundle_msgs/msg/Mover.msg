uint32 id
string kind  # person, bicycle or car
geometry_msgs/Point position
geometry_msgs/Vector3 velocity
