"""Play one episode through PettingZoo, then ask whether a team's messages matter."""

import gridcomm

channel = gridcomm.Channel(length=2, vocab=6, drop=0.25)
env = gridcomm.parallel_env("Forced-v0", size=6, channel=channel, render_mode="ansi")
observations, infos = env.reset(seed=0)
print("agent_0 observes", env.layout.observation_names(0))

while env.agents:
    actions = {agent: env.action_space(agent).sample() for agent in env.agents}
    observations, rewards, terminations, truncations, infos = env.step(actions)
print(env.render())

# Random play gets nowhere. `talker` is a scripted team that spells out the goal that it sees.
print(gridcomm.evaluate("talker", "Forced-v0", size=6, channel=channel, episodes=1000))
