# yaml-language-server: $schema=../../schemas/routine.schema.json
title: Morning brief
schedule: 30 8 * * *
late: 1d
report: brief
