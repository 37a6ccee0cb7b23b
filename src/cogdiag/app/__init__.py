"""The app: pages in the user's browser, served from this computer. It holds no statistics.

A browser tab has a `workspace`: its uploads, what was entered, and its jobs. Each of the `screens`
is one HTML form. Every change posts that form, the screen takes it in, and the page is drawn anew
from the workspace, so a reload or a mistake loses nothing.
"""
