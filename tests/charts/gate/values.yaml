bots: [good, regressed]
