# All that a control centre shows. It comes twice a second, with or without scans. What is not known is NaN.
std_msgs/Header header

string localization        # tracking, degraded or lost
float64 error_bound_m
geometry_msgs/Pose pose    # In the map. While lost, the last that was known.
float64 latitude_deg
float64 longitude_deg
float32 speed_mps          # As the wheels measure it.
float32 charge             # From 0 to 1.
float32 range_m            # On that charge.
bool emergency_stop
bool operated              # Someone has the controls.
Mission mission
Stop[] stops               # Those still to be made, the next one first.
Stop[] closed              # Where an operator has closed a way.
float32 speed_limit_mps    # The operator's; infinite if there is none.
