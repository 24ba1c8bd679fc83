# Of your application at https://www.strava.com/settings/api, whose callback domain is localhost.
# Its client secret goes in state/secrets.env, as STRAVA_CLIENT_SECRET.
client_id:

# The training load depends on these three, so put in your own.
resting_heart_rate: 60
max_heart_rate: 190
weighting: male  # or female: the formula has one curve for each

# An activity without a heart rate counts as this many percent of the way from resting to max.
assumed_effort: 50

units: metric  # or imperial

# What you train for. The model reads it.
goals:

# With false, you are sent each new activity's figures, and no model is woken.
use_model: true
