# What infra.test.ts takes the cluster to hold. `oc get machinesets,templates,vms -A -o yaml` prints a file that also does.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  namespace: openshift-machine-api
  name: prod-worker-eu-west-1a
  labels: { machine.openshift.io/cluster-api-cluster: prod }
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: prod
      machine.openshift.io/cluster-api-machineset: prod-worker-eu-west-1a
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: prod
        machine.openshift.io/cluster-api-machineset: prod-worker-eu-west-1a
        machine.openshift.io/cluster-api-machine-role: worker
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          ami: { id: ami-0123456789abcdef0 }
          instanceType: m6i.xlarge
          placement: { region: eu-west-1, availabilityZone: eu-west-1a }
---
apiVersion: template.openshift.io/v1
kind: Template
metadata: { namespace: team-a, name: web }
parameters: [{ name: NAME }]
objects:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata:
      name: ${NAME}
      labels: { vm.kubevirt.io/template: web, vm.kubevirt.io/template.namespace: team-a }
    spec:
      runStrategy: Halted
      template:
        spec:
          domain: { devices: {}, memory: { guest: 2Gi } }
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  namespace: team-a
  name: web-1
  labels: { vm.kubevirt.io/template: web, vm.kubevirt.io/template.namespace: team-a }
spec:
  runStrategy: Halted
  template:
    spec:
      domain: { devices: {}, memory: { guest: 2Gi } }
