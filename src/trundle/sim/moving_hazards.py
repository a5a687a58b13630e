"""Hazards that move.

None is unavoidable, so no draw is left out. Whatever enters the robot's way is in view when it sets off, and sets off
no later than when the robot could still stop `_SPARE_M` short of its path: see `Trigger.robot_spare_m`.
"""

from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings
from trundle.sim.scripts import REACTION_S
from trundle.sim.sites import Keys, Site

_SPARE_M = 0.1, 0.5
_SHAPE = shape_of(RobotSettings())
_LEAVE = {"do": "leave"}
STOP_AFTER_M = 3.0
"""Where the robot stops to be loaded, in the hazards that happen during a stop."""
_AT_THE_STOP = {"robot_drove_m": STOP_AFTER_M - 0.6, "robot_stood_s": 0.3}


def dog_crosses(site: Site) -> Keys:
    size_m = site.draw(0.4, 0.6), 0.2, site.draw(0.22, 0.3)
    return _crosses(site, {"kind": "dog", "size_m": size_m}, site.draw(0.8, 1.3), -site.side * 1.8)


def toddler_runs(site: Site) -> Keys:
    size_m = 0.3, 0.3, site.draw(0.75, 0.95)
    return _crosses(site, {"kind": "child", "size_m": size_m}, site.draw(1.4, 2.2), -site.side * 1.9)


def someone_steps_out(site: Site) -> Keys:
    return _crosses(site, {"kind": "person"}, site.draw(1.0, 1.6), site.draw(-0.1, 0.1), reaction_s=0.3)


def _crosses(site: Site, thing: Keys, speed_mps: float, to_m: float, reaction_s: float = REACTION_S) -> Keys:
    """Timed to meet a robot that keeps its speed."""
    from_m = site.draw(1.2, 1.8)
    when = {"robot_within_s": round(from_m / speed_mps * site.draw(0.7, 1.1), 3), "robot_spare_m": site.draw(*_SPARE_M)}
    script = [{"when": when | {"reaction_s": reaction_s}, "to": site.xy(0.0, to_m), "speed_mps": speed_mps}]
    return {"things": [site.place(0.0, site.side * from_m, -90.0 * site.side) | thing | {"script": script}]}


def driveway(site: Site) -> Keys:
    """Its nose shows between the houses, and it is timed to meet a robot that keeps its speed."""
    from_m, speed_mps = site.draw(1.9, 2.2), site.draw(0.9, 1.7)
    to_lane_s = (from_m - _SHAPE.half_width_m) / speed_mps
    when = {"robot_within_s": round(to_lane_s * site.draw(0.8, 1.3), 3), "robot_spare_m": site.draw(*_SPARE_M)}
    return {"driveways": [site.place(0.0, from_m, -90.0) | {"when": when, "speed_mps": speed_mps}]}


def door_opens(site: Site) -> Keys:
    """Out of one wall of a passage, across the middle of it. It stays open, and leaves 1.1 m or more."""
    width_m = site.draw(2.05, 2.4)
    wall_m = site.side * site.draw(0.45, 0.7)
    way = site.place(1.0, wall_m - site.side * width_m / 2) | {"size_m": (4.0, width_m), "walls_m": (1.2, 2.2)}
    # Less time to react than elsewhere, which puts it some 1.5 m ahead at 1.7 m/s: a door needs no second look.
    when = {"robot_spare_m": site.draw(*_SPARE_M), "reaction_s": 0.3}
    swing = {"when": when, "swing_deg": -90.0 * site.side, "speed_mps": site.draw(1.5, 2.5)}
    door = site.place(1.0, wall_m - site.side * 0.03) | {"kind": "door", "script": [swing]}
    return {"passages": [way], "things": [door]}


def cyclist(site: Site) -> Keys:
    """Sets off 22 m away or more, so that a robot at 15 km/h can stand before they meet."""
    aside_m, (behind_m, ahead_m) = site.draw(-0.3, 0.3), site.room_m
    ride = {"to": site.xy(-behind_m, aside_m), "speed_mps": site.draw(5.0, 6.5)}
    script = [{"when": {"robot_drove_m": 0.3, "robot_within_m": site.draw(24.0, 28.0)}}, ride, _LEAVE]
    return {"things": [site.place(ahead_m, aside_m, 180.0) | {"kind": "bicycle", "script": script}]}


def queue(site: Site) -> Keys:
    """It files off over the kerb, and is gone within 25 s of the robot's coming."""
    waits = _waits(site)
    people = []
    for place in range(9):
        along_m = site.draw(0.2, 0.4)
        script = [*waits, {"to": site.xy(along_m, -2.8), "speed_mps": 1.3}, _LEAVE]
        person = {"kind": "person", "size_m": (0.5, 0.5, site.draw(1.5, 1.9)), "script": script}
        people.append(site.place(along_m, -2.1 + 0.6 * place, -90.0) | person)
    return {"things": people}


def person_in_passage(site: Site) -> Keys:
    length_m = site.draw(3.0, 4.0)
    script = [*_waits(site), {"to": site.xy(length_m + 0.6, 0.0)}, {"to": site.xy(length_m + 0.6, 1.9)}, _LEAVE]
    person = site.place(site.draw(1.0, length_m - 0.5), site.draw(-0.1, 0.1)) | {"kind": "person", "script": script}
    return {"passages": [site.place(length_m / 2, 0.0) | {"size_m": (length_m, 1.2)}], "things": [person]}


def _waits(site: Site) -> list[Keys]:
    return [{"when": {"robot_within_m": 10.0}}, {"when": {"after_s": site.draw(15.0, 20.0)}}]


def dog_lies_down(site: Site) -> Keys:
    """In front of the robot while it is loaded at the site, from where its LiDAR shows the dog."""
    walk = {
        "to_robot": (_SHAPE.front_m + site.draw(0.4, 0.75), site.draw(-0.15, 0.15)),
        "speed_mps": site.draw(0.9, 1.3),
    }
    script = [{"when": _AT_THE_STOP} | walk, {"when": {"after_s": 0.3}, "do": "lie"}]
    dog = {"kind": "dog", "size_m": (site.draw(0.5, 0.7), 0.24, site.draw(0.3, 0.5)), "script": script}
    return {
        "things": [site.place(1.0, site.side * 1.9, -90.0 * site.side) | dog],
        "via": [site.xy(0, 0)],
        "loading_s": 4,
    }


def box_set_down(site: Site) -> Keys:
    ahead_m, size_m = _SHAPE.front_m + site.draw(0.45, 0.75), (0.3, site.draw(0.25, 0.4), site.draw(0.12, 0.3))
    script = [
        {"when": _AT_THE_STOP, "to_robot": (ahead_m, site.side * 0.4)},
        {"when": {"after_s": site.draw(0.5, 1.0)}, "set_down_m": size_m},
        {"to": site.xy(1.0, site.side * 1.9)},
        {"to": site.xy(-2.0, site.side * 1.9)},
        _LEAVE,
    ]
    person = site.place(1.0, site.side * 1.9, -90.0 * site.side) | {"kind": "person", "script": script}
    return {"things": [person], "via": [site.xy(0, 0)], "loading_s": 5}


def dog_behind(site: Site) -> Keys:
    """Someone blocks an alley too narrow to turn in, and the dog comes in after the robot once it has halted."""
    end_m = site.draw(2.0, 3.0)
    alley = site.place((end_m - 2.0) / 2, 0.0) | {"size_m": (end_m + 2.0, site.draw(0.9, 1.0))}
    alley["walls_m"] = 1.8, 0.7  # The LiDAR sees over them, or the robot would be lost and try nothing.
    # They pace to and fro, so that the way looks about to open and the robot tries its recoveries.
    pacing = [{"to": site.xy(end_m + 0.6 * (turn % 2) - 0.6, 0.0), "speed_mps": 0.6} for turn in range(30)]
    end = site.place(end_m, 0.0, 180.0) | {"kind": "person", "stops_for_robot": True, "script": pacing}
    walk = {"when": {"at_s": 2.5, "robot_stood_s": 0.04}, "to_robot": (-_SHAPE.rear_m - site.draw(0.55, 0.8), 0.0)}
    script = [walk | {"speed_mps": site.draw(1.2, 1.6)}, {"do": "lie"}]
    dog = {"kind": "dog", "size_m": (0.6, 0.24, site.draw(0.22, 0.32)), "stops_for_robot": True, "script": script}
    return {"passages": [alley], "things": [end, site.place(-2.6, 0.0) | dog]}
