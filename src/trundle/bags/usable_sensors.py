"""Where the settings and a recording disagree about the sensors beside the main LiDAR, for `trundle doctor`."""

from trundle.bags.finding import Finding
from trundle.bags.reader import Bag
from trundle.bags.storage import Recording
from trundle.messages.livox import LIVOX_TYPES
from trundle.messages.roles import KEYS, SHARED_TOPICS, kind_of, named_topics
from trundle.settings import SensorSettings

_LAUNCHED_WITH = {"lidar": "points", "odometry": "odom", "imu": "imu", "gnss": "fix"}


def usable_sensors(
    recording: Recording, settings: SensorSettings, as_the_nodes: bool
) -> tuple[SensorSettings, list[Finding]]:
    """Settings without the sensors that are silent, nor with `as_the_nodes` those that no node would listen to."""
    recorded, findings = [f"/{topic.name.lstrip('/')}" for topic in recording.topics], list[Finding]()
    for kind, key in KEYS.items():
        if names := named_topics(settings, kind):
            heard = {name: [each for each in recorded if each == name or each.endswith(f"/{name}")] for name in names}
            silent = [name for name, topics in heard.items() if not topics]
            text = f"is in sensors.{key}, but is silent. Start its driver, or mend the name"
            findings += [Finding(kind, f"{name} {text}", "mend") for name in silent]
            kept = [f"/{name}" if f"/{name}" in topics else topics[0] for name, topics in heard.items() if topics]
            settings = _naming(settings, kind, kept)
    found = Bag(recording.path, settings).topics if as_the_nodes else {}
    for kind, key in KEYS.items() if as_the_nodes else ():
        if named_topics(settings, kind) is None:
            topics = [topic for role, topic in found.items() if kind_of(role) == kind and role != kind]
            shared = [each for each in topics if kind in SHARED_TOPICS and each.endswith(f"/{SHARED_TOPICS[kind]}")]
            text = f"is not used by the nodes until it is in sensors.{key}"
            findings += [Finding(kind, f"{topic} {text}", "mend") for topic in topics if topic not in shared]
            settings = _naming(settings, kind, shared)
    for role, argument in _LAUNCHED_WITH.items():
        if role in found and not getattr(settings, f"{role}_topic") and found[role] != f"/{argument}":
            text = f"is not used by the nodes until it is sensors.{role}_topic, or they are launched with {argument}:="
            findings.append(Finding(role, f"{found[role]} {text}{found[role]}", "mend"))
    kinds = {each.name: each.kind for each in recording.topics}
    if "lidar" in found and (is_livox := kinds[found["lidar"]] in LIVOX_TYPES) != settings.livox_messages:
        findings.append(Finding("lidar", f"set sensors.livox_messages to {str(is_livox).lower()}", "mend"))
    return settings, findings


def _naming(settings: SensorSettings, kind: str, topics: list[str]) -> SensorSettings:
    names = tuple(topics) or ("none",)
    return settings.model_copy(update={KEYS[kind]: names[0] if kind == "bumper" else names})
