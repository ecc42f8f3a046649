// Runs the Machine API's own controllers and webhooks against the cluster in KUBECONFIG.
// In place of AWS, the Machine controller calls the sandbox's EC2 over HTTP.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"time"

	"github.com/openshift/api/features"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"github.com/openshift/machine-api-operator/pkg/controller/machineset"
	"github.com/openshift/machine-api-operator/pkg/controller/nodelink"
	"github.com/openshift/machine-api-operator/pkg/webhooks"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

var (
	ec2URL      = flag.String("ec2", "", "URL of the sandbox's EC2")
	webhookPort = flag.Int("webhook-port", 0, "loopback port of the webhooks")
	certDir     = flag.String("cert-dir", "", "folder with tls.crt and tls.key")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.NewKlogr())
	options := ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *webhookPort, CertDir: *certDir}),
	}
	manager := must(ctrl.NewManager(ctrl.GetConfigOrDie(), options))
	check(machinev1.Install(manager.GetScheme()))

	gate := featuregate.NewFeatureGate()
	check(gate.Add(map[featuregate.Feature]featuregate.FeatureSpec{
		featuregate.Feature(features.FeatureGateMachineAPIMigration):     {},
		featuregate.Feature(features.FeatureGateVSphereHostVMGroupZonal): {},
		featuregate.Feature(features.FeatureGateVSphereMultiDisk):        {},
	}))

	server := manager.GetWebhookServer()
	server.Register(webhooks.DefaultMachineMutatingHookPath, must(webhooks.NewMachineDefaulter()))
	server.Register(webhooks.DefaultMachineSetMutatingHookPath, must(webhooks.NewMachineSetDefaulter()))
	server.Register(webhooks.DefaultMachineValidatingHookPath, must(webhooks.NewMachineValidator(manager.GetClient(), gate)))
	server.Register(webhooks.DefaultMachineSetValidatingHookPath, must(webhooks.NewMachineSetValidator(manager.GetClient(), gate)))

	// A launch holds its worker until the instance has addresses, and a refused one is soon tried again.
	machineOptions := controller.Options{
		MaxConcurrentReconciles: 64,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, time.Second),
	}
	check(machine.AddWithActuatorOpts(manager, actuator{manager.GetClient()}, machineOptions, gate))
	check(machineset.Add(stallingManager{manager}, options, gate))
	check(nodelink.Add(manager, options))
	check(manager.Start(ctrl.SetupSignalHandler()))
}

// answer is an Ec2Answer of ec2.ts.
type answer struct {
	Instance *struct {
		ProviderID string
		Addresses  []corev1.NodeAddress
	}
	Error string
	Final bool
}

func call(action string, object client.Object) (answer, error) {
	var result answer
	response, err := http.Post(*ec2URL+"/"+action, "application/json", bytes.NewReader(must(json.Marshal(object))))
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil || result.Error == "" {
		return result, err
	}
	if result.Final {
		return result, machine.InvalidMachineConfiguration("%s", result.Error)
	}
	return result, errors.New(result.Error)
}

// actuator writes to a Machine what machine-api-provider-aws would.
type actuator struct{ client client.Client }

func (a actuator) Exists(_ context.Context, m *machinev1.Machine) (bool, error) {
	result, err := call("describe", m)
	return result.Instance != nil, err
}

func (a actuator) Create(ctx context.Context, m *machinev1.Machine) error {
	result, err := call("launch", m)
	if err == nil {
		return a.Update(ctx, m)
	}
	before := client.MergeFrom(m.DeepCopy())
	conditions := []map[string]string{{"type": "MachineCreation", "status": "False", "message": result.Error}}
	m.Status.ProviderStatus = &runtime.RawExtension{Raw: must(json.Marshal(map[string]any{"conditions": conditions}))}
	return errors.Join(err, a.client.Status().Patch(ctx, m, before))
}

func (a actuator) Update(ctx context.Context, m *machinev1.Machine) error {
	result, err := call("describe", m)
	if err != nil || result.Instance == nil || len(m.Status.Addresses) > 0 {
		return err
	}
	before := client.MergeFrom(m.DeepCopy())
	m.Spec.ProviderID = &result.Instance.ProviderID
	if err := a.client.Patch(ctx, m, before); err != nil {
		return err
	}
	before = client.MergeFrom(m.DeepCopy())
	m.Status.Addresses, m.Status.ProviderStatus = result.Instance.Addresses, nil
	return a.client.Status().Patch(ctx, m, before)
}

func (a actuator) Delete(_ context.Context, m *machinev1.Machine) error {
	_, err := call("terminate", m)
	return err
}

// stallingManager gives the MachineSet controller a client that a test can hold up.
type stallingManager struct{ ctrl.Manager }
type stallingClient struct{ client.Client }

func (m stallingManager) GetClient() client.Client { return stallingClient{m.Manager.GetClient()} }

func (c stallingClient) Create(ctx context.Context, m client.Object, options ...client.CreateOption) error {
	if _, err := call("scale", m); err != nil {
		return err
	}
	return c.Client.Create(ctx, m, options...)
}

func (c stallingClient) Delete(ctx context.Context, m client.Object, options ...client.DeleteOption) error {
	if _, err := call("scale", m); err != nil {
		return err
	}
	return c.Client.Delete(ctx, m, options...)
}

func check(err error) {
	if err != nil {
		klog.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
