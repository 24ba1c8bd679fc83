# yaml-language-server: $schema=../../schemas/routine.schema.json
title: Check-up
schedule: 0 9 * * 1
late: 7d
report: doctor
