# What a user of the operator has made, and would not like to lose.
apiVersion: apiary.example.com/v1
kind: Hive
metadata:
  name: orchard
spec:
  frames: 12
  queen: Beatrix
