xlnet: {preset: demo}
motion: {preset: demo}
