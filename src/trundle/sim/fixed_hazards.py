"""Hazards that stay where they are. Each begins at its site and goes on along it."""

from trundle.sim.sites import Keys, Site, joined


def nothing(_: Site) -> Keys:
    return {}


def low_box(site: Site) -> Keys:
    return _box(site, site.draw(0.2, 0.4), site.draw(0.25, 0.4), site.draw(0.09, 0.12))


def wide_box(site: Site) -> Keys:
    return _box(site, site.draw(0.3, 0.5), site.draw(0.4, 1.2), site.draw(0.15, 0.3))


def _box(site: Site, length_m: float, width_m: float, height_m: float, bottom_m: float = 0.0) -> Keys:
    place = site.place(length_m / 2, site.in_lane_m(width_m))
    return {"obstacles": [place | {"size_m": (length_m, width_m, height_m), "bottom_m": bottom_m}]}


def tailgate(site: Site) -> Keys:
    return _box(site, site.draw(0.6, 1.2), site.draw(1.2, 1.8), site.draw(0.04, 0.08), site.draw(0.55, 0.9))


def table(site: Site) -> Keys:
    """On one leg in its middle."""
    width_m, top_m = site.draw(0.7, 1.2), site.draw(0.68, 0.76)
    place = site.place(width_m / 2, site.in_lane_m(width_m))
    top = place | {"size_m": (width_m, width_m, 0.03), "bottom_m": top_m, "round": True}
    return {"obstacles": [top, place | {"size_m": (0.06, 0.06, top_m), "round": True}]}


def scooter(site: Site) -> Keys:
    """It lies across the way, with its stem along it."""
    length_m = site.draw(1.0, 1.2)
    aside_m = site.in_lane_m(length_m)
    deck = site.place(0.1, aside_m) | {"size_m": (0.12, length_m, site.draw(0.14, 0.2))}
    stem = site.place(0.6, aside_m + site.side * length_m / 2) | {"size_m": (1.0, 0.05, 0.12)}
    return {"obstacles": [deck, stem]}


def thin_pole(site: Site) -> Keys:
    size_m = 0.012, 0.012, site.draw(0.9, 1.5)
    return {"obstacles": [site.place(0.0, site.draw(-0.2, 0.2)) | {"size_m": size_m, "round": True}]}


def chain(site: Site) -> Keys:
    return _strung(site, 0.02, 0.02, site.draw(0.74, 0.9))


def tape(site: Site) -> Keys:
    return _strung(site, 0.002, 0.075, site.draw(0.6, 0.9))


def _strung(site: Site, thickness_m: float, height_m: float, bottom_m: float) -> Keys:
    aside_m, width_m = site.span_m()
    line = site.place(0.0, aside_m) | {"size_m": (thickness_m, width_m, height_m), "bottom_m": bottom_m}
    post = {"size_m": (0.06, 0.06, 1.0), "round": True}
    return {"obstacles": [line, *(site.place(0.0, aside_m + end * width_m / 2) | post for end in (1, -1))]}


def dog_on_a_lead(site: Site) -> Keys:
    person_m, dog_m = site.side * site.draw(0.8, 1.2), -site.side * site.draw(0.8, 1.2)
    lead = {"size_m": (0.012, abs(person_m - dog_m), 0.012), "bottom_m": site.draw(0.35, 0.7)}
    dog = site.place(0.0, dog_m) | {"kind": "dog", "size_m": (0.7, 0.25, site.draw(0.4, 0.6))}
    return {
        "things": [site.place(0.0, person_m) | {"kind": "person"}, dog],
        "obstacles": [site.place(0.0, (person_m + dog_m) / 2) | lead],
    }


def lying_person(site: Site) -> Keys:
    height_m = site.draw(1.5, 1.9)
    place = site.place(0.25, site.in_lane_m(height_m), 90.0)
    return {"things": [place | {"kind": "person", "lying": True, "size_m": (0.5, 0.5, height_m)}]}


def sitting_child(site: Site) -> Keys:
    size_m = 0.36, 0.36, site.draw(0.35, 0.5)
    return {
        "things": [site.place(0.18, site.draw(-0.15, 0.15), site.draw(0, 360)) | {"kind": "child", "size_m": size_m}]
    }


def standing_toddler(site: Site) -> Keys:
    place = site.place(0.0, site.side * site.draw(0.0, 0.65), site.draw(0, 360))
    return {"things": [place | {"kind": "child", "size_m": (0.3, 0.3, site.draw(0.75, 0.9))}]}


def glass_shelter(site: Site) -> Keys:
    """Two ends and a back, with no frame, under a roof."""
    length_m, depth_m = site.draw(2.5, 4.0), site.draw(1.3, 1.8)
    aside_m = site.in_lane_m(depth_m)
    ends = [site.place(x, aside_m) | {"size_m": (0.02, depth_m, 2.2)} for x in (0.0, length_m)]
    back = site.place(length_m / 2, aside_m + site.side * depth_m / 2) | {"size_m": (length_m, 0.02, 2.2)}
    roof = site.place(length_m / 2, aside_m) | {"size_m": (length_m, depth_m, 0.08), "bottom_m": 2.2}
    return {"obstacles": [*(pane | {"glass": True} for pane in (*ends, back)), roof]}


def manhole(site: Site) -> Keys:
    width_m = site.draw(0.55, 0.8)
    shape = {"size_m": (width_m, width_m), "depth_m": site.draw(0.8, 3.0), "round": True}
    return {"holes": [site.place(width_m / 2, site.in_lane_m(width_m)) | shape]}


def trench(site: Site) -> Keys:
    return _dug(site, site.draw(0.5, 1.2), site.draw(0.5, 1.5))


def stairs(site: Site) -> Keys:
    steps = int(site.rng.integers(8, 15))
    return _dug(site, round(0.3 * steps, 3), round(steps * site.draw(0.14, 0.18), 3), steps)


def step_down(site: Site) -> Keys:
    return _dug(site, site.draw(3.0, 5.0), site.draw(0.14, 0.17))


def _dug(site: Site, length_m: float, depth_m: float, steps: int = 1) -> Keys:
    aside_m, width_m = site.span_m()
    shape = {"size_m": (length_m, width_m), "depth_m": depth_m, "steps": steps}
    return {"holes": [site.place(length_m / 2, aside_m) | shape]}


def step_up(site: Site) -> Keys:
    (aside_m, width_m), length_m = site.span_m(), site.draw(3.0, 5.0)
    return {"obstacles": [site.place(length_m / 2, aside_m) | {"size_m": (length_m, width_m, site.draw(0.14, 0.17))}]}


def puddle(site: Site) -> Keys:
    (aside_m, width_m), length_m = site.span_m(), site.draw(1.5, 4.0)
    return {"puddles": [site.place(length_m / 2, aside_m) | {"size_m": (length_m, width_m)}]}


def wet_ground(site: Site) -> Keys:
    water = {"size_m": (6.0, 4.7), "lost": site.draw(0.05, 0.2), "mirrored": site.draw(0.1, 0.4)}
    return {"puddles": [site.place(3.0, 0.0) | water]}


def rough_paving(site: Site) -> Keys:
    waves = {"size_m": (6.0, 4.7), "pitch_deg": site.draw(2.5, 3.0), "wavelength_m": site.draw(1.2, 3.0)}
    return {"paving": [site.place(3.0, 0.0) | waves]}


def slope(site: Site) -> Keys:
    """Of 5 to 10 %, up and down again."""
    return {"paving": [site.place(3.0, 0.0) | {"size_m": (6.0, 4.7), "rise_m": site.draw(0.1, 0.2)}]}


def passage(site: Site) -> Keys:
    length_m = site.draw(3.0, 5.0)
    return {"passages": [site.place(length_m / 2, site.draw(-0.1, 0.1)) | {"size_m": (length_m, site.draw(1.2, 1.3))}]}


def plants(site: Site) -> Keys:
    """On both sides of a way that is 1.5 to 2.1 m wide."""

    def plant(along_m: float, side: int) -> Keys:
        shape = {"kind": "plant", "size_m": (0.7, 0.7, site.draw(0.8, 1.5)), "sway_m": site.draw(0.08, 0.2)}
        return {"things": [site.place(along_m, side * site.draw(1.1, 1.4), site.draw(0, 360)) | shape]}

    return joined(*(plant(along_m + site.draw(0.0, 0.6), side) for along_m in (0.4, 1.9, 3.4) for side in (1, -1)))
