"""The gateway process, which calls models through litellm."""
