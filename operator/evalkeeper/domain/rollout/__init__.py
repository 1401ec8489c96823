"""This package holds the rules of an EvalGate: what a revision is, how it is pinned, and when it is released.

Start with `decision.py`. A *revision* is a pod template with the content of its ConfigMaps and the digests of its
images. The gate *holds* a new revision by pausing the workload's rollout, and scores it on a *candidate*, which is one
pod that takes no traffic. It *releases* a revision that passes by writing a *stamp* into the pod template. The stamp
names the *pins*: the image digests, and the immutable copies of ConfigMaps, that were scored. A *group* is the pods of
one template, which for a Deployment is a ReplicaSet.
"""
