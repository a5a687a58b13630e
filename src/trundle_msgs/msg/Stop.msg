# A place to drive to.
bool is_geodetic
float64 x              # In the map, in metres, unless is_geodetic.
float64 y
float64 latitude_deg   # WGS 84, if is_geodetic.
float64 longitude_deg
string name            # Of one of the map's stops. If it is given, the place is that stop's, and so is any heading.
bool has_heading
float64 yaw_deg        # In the map's frame, if has_heading.
