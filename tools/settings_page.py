"""Prints docs/settings.md from the settings models."""

import json

from trundle.settings import Settings

print("""# Settings

Give a YAML file with `--config FILE`, or `config:=FILE` at launch. It needs only the keys that differ:

```yaml
robot:
  width_m: 0.6
  max_speed_mps: 1.2
```

An unknown key or a value out of range is an error that names it. Each run saves its settings as `config.yaml`.
This page is generated from `trundle/settings.py` by `make docs`.""")
for name, section in Settings.model_fields.items():
    print(f"\n## {name}\n\n{section.annotation.__doc__}\n\n| Key | Default | Range | Meaning |\n|---|---|---|---|")
    for key, field in section.annotation.model_fields.items():
        bounds = {
            kind: getattr(each, kind) for each in field.metadata for kind in ("gt", "ge", "le") if hasattr(each, kind)
        }
        words = {"gt": "over", "ge": "from", "le": "to"}
        limits = " ".join(f"{words[kind]} {value}" for kind, value in bounds.items())
        default = "" if field.default is None else f"`{json.dumps(field.default)}`"
        print(f"| `{key}` | {default} | {limits} | {field.description} |")
