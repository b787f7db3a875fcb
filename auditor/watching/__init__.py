"""Following a training run. `watcher` drives three jobs, none of which waits for another.

1. `steps` imports the files that `folder` finds complete.
2. `judging` has a model or a function vote on the new steps.
3. `figures` fits anew, tells of alarms, and has `tensorboard` write the curves.
"""
