# Your organization's slug, as in the address of its page on Forge.
# organization: SLUG
# How long a deploy is followed, at most 4m. It goes on at Forge after that.
follow: 3m
address: https://forge.laravel.com/api
