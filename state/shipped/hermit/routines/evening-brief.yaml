# yaml-language-server: $schema=../../schemas/routine.schema.json
title: Evening brief
schedule: 0 20 * * *
late: 1d
report: brief
