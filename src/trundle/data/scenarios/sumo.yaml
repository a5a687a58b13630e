description: Over a crossroads on a fresh green, with no operator. SUMO drives the traffic, the signals and the people.
district: {osm: crossroads.osm, centre: [48.0, 11.0], radius_m: 30}
sumo: true
start: [-16, -6, 0]
hint: [-16, -6, 0]
goal: [16, -6]
traffic: 200
people: 10
operator: false
crossings: {needs: signal}
time_limit_s: 220
