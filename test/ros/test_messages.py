from support.workspace import printed_by


def test_nothing_that_a_node_needs_is_lost_in_another_nodes_message(tmp_path):
    # Only the guard needs `sight_m`, and it reads the scan itself.
    assert printed_by(tmp_path, "round_trip.py") == {
        **{view: ["sight_m"] for view in ("seen", "clear", "blind")},
        **{name: [] for name in ("estimate", "ground", "tracked", "untracked")},
    }
