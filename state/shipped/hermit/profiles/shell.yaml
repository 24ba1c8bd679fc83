# yaml-language-server: $schema=../../schemas/profile.schema.json
kind: shell
description: Runs the card's `run` with /bin/sh.
