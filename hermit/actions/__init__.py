"""The actions: the functions that change a card or a home.

The command line, the dashboard and the chats all call these, so each change is written only once.
"""
