description: The robot is carried round the corner while it drives, finds itself again and plans a new route.
district: demo
start: [6, 2.4, 0]
goal: [40, 2.4]
kidnaps: [{at_s: 8, to: [2.4, 28, -90]}]
