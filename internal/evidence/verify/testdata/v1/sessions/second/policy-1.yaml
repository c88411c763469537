policies: []
