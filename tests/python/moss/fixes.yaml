command: [moss, serve]
context: [--context]
splits: [[--ranks]]
synonyms: {fp16: [half]}
never: [--trust-remote-code]
