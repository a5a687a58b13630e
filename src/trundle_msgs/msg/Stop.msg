# A place to drive to.
bool is_geodetic
float64 x              # In the map, in metres, unless is_geodetic.
float64 y
float64 latitude_deg   # WGS 84, if is_geodetic.
float64 longitude_deg
