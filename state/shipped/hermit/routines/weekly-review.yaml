# yaml-language-server: $schema=../../schemas/routine.schema.json
title: Weekly review
schedule: 0 18 * * 0
late: 7d
report: weekly
