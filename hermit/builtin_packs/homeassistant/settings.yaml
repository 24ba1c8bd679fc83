# Where Home Assistant answers.
# url: http://homeassistant.local:8123

# Locks, alarm panels and covers always need your approval. So does what you list here:
# a domain, an entity, or a pattern such as switch.oven_*
protected: [siren, valve]

# A switch needs your approval unless it is known to be a plug. List more that are harmless here.
# harmless: [switch.desk_lamp, switch.garden_*]

# What a template entity or a like helper works or follows, which Home Assistant does not tell.
# `hermit homeassistant.check` names those that must be here. Write `nothing` for none.
# made_of:
#   cover.garage: [switch.garage_relay]
