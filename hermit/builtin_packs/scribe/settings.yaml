# Where proposals are filed.
# repository: OWNER/NAME
# The account that files them. A token of any other, such as your own, is refused.
# bot: LOGIN
# For GitHub Enterprise Server, https://HOST/api/v3
address: https://api.github.com
