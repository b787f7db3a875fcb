"""The review screen and its neighbours. They reach the file only through a `ReviewSession`."""
