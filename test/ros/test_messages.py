from support.workspace import printed_by


def test_nothing_that_a_node_needs_is_lost_in_another_nodes_message(tmp_path):
    names = ("seen", "clear", "blind", "estimate", "ground", "safety", "signal", "tracked", "untracked")
    assert printed_by(tmp_path, "round_trip.py") == {name: [] for name in names}
