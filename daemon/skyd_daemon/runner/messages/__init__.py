"""The records that the daemon and a runner exchange. Both ends import them, so they hold data and no behaviour."""
