from engine import Engine


def callback():
    Engine().crunch(0.15)


def standalone():
    Engine().run(callback)


standalone()
