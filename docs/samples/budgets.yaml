# Budgets for the made-up cluster in nodes.jsonl. A pool's nodes are those whose
# decisions name it. timeZone is nodetrail's addition to Karpenter's budgets.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  disruption:
    budgets:
      - nodes: "50%"
      - nodes: "0" # No consolidation or drift in Seoul's working hours.
        schedule: "0 9 * * mon-fri"
        duration: 9h
        timeZone: Asia/Seoul
        reasons: [Drifted, Underutilized]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: system
spec:
  disruption:
    budgets:
      - nodes: "1"
      - nodes: "0" # Frozen, but for two hours each night in New York.
        schedule: "0 4 * * *"
        duration: 22h
        timeZone: America/New_York
