# No model: the command's output is the card's summary, which is sent to you.
title: Weekly training load
schedule: 5 8 * * mon
late: 3d
precheck: due=$(hermit fitness.due --weekly) || exit 2; echo "$due" | grep .
run: hermit fitness.load
