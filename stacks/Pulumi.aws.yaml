# yaml-language-server: $schema=../stack.schema.json
#
# RHEL workers for an OpenShift 4.10 to 4.18 cluster on AWS. docs/guides/workers.md has the whole recipe.
#
#   pulumi stack init aws
#   pulumi up
config:
  # For the AMI look-up and the key pair. With `ami.id` and `keyName`, AWS is never called.
  aws:region: us-east-1

  shiftyard:cluster:
    kubeconfig: ~/prod/auth/kubeconfig

  shiftyard:rhelWorkers:
    ami:
      rhel: "8.10" # In quotes, or YAML reads 8.1.
      generation: 0 # Raise it to move to the newest build of that release.
    publicKeyFile: ~/.ssh/rhel-workers.pub # Or `keyName`, for a key pair that exists.
    identityFile: ~/.ssh/rhel-workers

    bastion:
      identityFile: ~/.ssh/id_ed25519 # The stock bastion takes the key that the cluster was installed with.

    # Every non-empty worker set is cloned with its count. To choose, or to change the clones:
    # sources: { names: [prod-x7k2p-worker-us-east-1a] }
    # replicas: { total: 6 }
    # instanceType: m6i.2xlarge
    # rootDisk: { sizeGiB: 200 }

    inventoryFile: inventory.yaml
    # Runs on each `up` while any host lacks a Node. Without it, run Ansible on the inventory yourself.
    # joinCommand: ansible-playbook repos.yml /usr/share/ansible/openshift-ansible/playbooks/scaleup.yml
