package deploy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apps "k8s.io/client-go/kubernetes/typed/apps/v1"
	autoscaling "k8s.io/client-go/kubernetes/typed/autoscaling/v2"

	"github.com/nodetrail/nodetrail/internal/broker"
	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

var chart = filepath.Join(rig.Root(), "deploy", "helm", "nodetrail")

const image = "--set=image.repository=registry.example/nodetrail,image.tag=test"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

// try runs a tool, and returns what it printed. A failure's error has that too.
func try(t *testing.T, tool string, args ...string) (string, error) {
	output, err := rig.Command(t, tool, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	output, err := try(t, tool, args...)
	check(t, err)
	return output
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant an error with %q", err, want)
	}
}

// release is the chart, named "nodetrail", in a namespace that enforces the restricted Pod Security level.
type release struct {
	*kubelet
	namespace, notes string
}

func (k *kubelet) newRelease(namespace string) *release {
	_, err := k.kube.Core.Namespaces().Create(k.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	check(k.t, err)
	return &release{kubelet: k, namespace: namespace}
}

// putSecret creates or replaces a Secret.
func (r *release) putSecret(name string, data map[string]string) {
	secrets := r.kube.Core.Secrets(r.namespace)
	_ = secrets.Delete(r.t.Context(), name, metav1.DeleteOptions{})
	_, err := secrets.Create(r.t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}, metav1.CreateOptions{})
	check(r.t, err)
}

// helm installs or upgrades the release.
func (r *release) helm(values string, flags ...string) (err error) {
	output, err := try(r.t, "helm", append([]string{
		"upgrade", "--install", "nodetrail", chart, "--kubeconfig", r.kube.Kubeconfig, "-n", r.namespace,
		image, "-f", rig.WriteFile(r.t, "values.yaml", values),
	}, flags...)...)
	if err == nil {
		_, r.notes, _ = strings.Cut(output, "NOTES:")
	}
	return err
}

// install is helm, and then the work of the controllers: it returns the pods as the API server admits them.
func (r *release) install(values string, flags ...string) (pods []*corev1.Pod) {
	t, ctx := r.t, r.t.Context()
	t.Helper()
	check(t, r.helm(values, flags...))
	admit := func(name string, replicas int32, template corev1.PodTemplateSpec) {
		for i := range replicas {
			pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
			pod.Name = fmt.Sprint(name, "-", i)
			pod, err := r.kube.Core.Pods(r.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			check(t, err)
			r.pods[key(pod)], pods = pod, append(pods, pod)
		}
	}
	client := apps.NewForConfigOrDie(r.kube.Config)
	sets, err := client.StatefulSets(r.namespace).List(ctx, metav1.ListOptions{})
	check(t, err)
	for _, set := range sets.Items {
		spec := &set.Spec.Template.Spec
		spec.Subdomain = set.Spec.ServiceName
		for _, claim := range set.Spec.VolumeClaimTemplates {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
		admit(set.Name, *set.Spec.Replicas, set.Spec.Template)
	}
	deployments, err := client.Deployments(r.namespace).List(ctx, metav1.ListOptions{})
	check(t, err)
	scalers, err := autoscaling.NewForConfigOrDie(r.kube.Config).HorizontalPodAutoscalers(r.namespace).List(ctx, metav1.ListOptions{})
	check(t, err)
	for _, d := range deployments.Items {
		for _, scaler := range scalers.Items {
			if scaler.Spec.ScaleTargetRef.Name == d.Name {
				d.Spec.Replicas = scaler.Spec.MinReplicas
			}
		}
		admit(d.Name, *d.Spec.Replicas, d.Spec.Template)
	}
	return pods
}

func (r *release) pod(suffix string) *corev1.Pod { return r.pods[r.namespace+"/nodetrail-"+suffix] }

// names lists pods without the release's name.
func names(pods []*corev1.Pod) string {
	var all []string
	for _, pod := range pods {
		all = append(all, strings.TrimPrefix(pod.Name, "nodetrail-"))
	}
	return strings.Join(all, " ")
}

func (r *release) url() string {
	return "nats://" + r.resolve("nodetrail-nats."+r.namespace+".svc", "4222")
}

// connect reaches the release's NATS through its Service.
func (r *release) connect(o broker.Options) (jetstream.JetStream, error) {
	o.URL = r.url()
	js, err := broker.Connect(r.t.Context(), o, "test")
	if err == nil {
		r.t.Cleanup(js.Conn().Close)
	}
	return js, err
}

// login connects with a generated password.
func (r *release) login(user, key string) jetstream.JetStream {
	js, err := r.connect(broker.Options{User: user, Password: string(r.secret(r.namespace, "nodetrail-nats")[key])})
	check(r.t, err)
	return js
}

// awaitDecisions waits until a node's stored decisions are the given changes and verdicts.
func awaitDecisions(t *testing.T, js jetstream.JetStream, cluster, node string, want ...string) {
	t.Helper()
	natstest.Eventually(t, func() error {
		var got []string
		for _, record := range natstest.Records[schemas.Decision](t, trail.New(js, trail.Options{})) {
			if d := record.Data; d.Cluster == cluster && d.Node == node && d.Change != schemas.Snapshot {
				got = append(got, fmt.Sprint(d.Change, " ", d.Verdict))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("decisions on %s/%s: got %q, want %q", cluster, node, got, want)
		}
		return nil
	})
}

var (
	execLine    = regexp.MustCompile(`^kubectl -n (\S+) exec \w+/(\S+) -c (\S+) -- (.+)$`)
	forwardLine = regexp.MustCompile(`^kubectl -n (\S+) port-forward service/(\S+) (\d+):(\d+)$`)
)

// followNotes runs the commands in the notes. It stands in for the two that need a kubelet: exec and port-forward.
// poke must make a record about the given node.
func (r *release) followNotes(node string, poke func()) {
	t, dir := r.t, r.t.TempDir()
	t.Helper()
	check(t, os.Symlink(rig.Binary(t), filepath.Join(dir, "nodetrail")))
	check(t, os.Symlink(rig.Asset(t, "kubectl"), filepath.Join(dir, "kubectl")))
	var (
		setup     string
		forwarded []string
	)
	shell := func(line string) *rig.Process {
		cmd := rig.Command(t, "sh", "-ec", strings.NewReplacer(forwarded...).Replace(setup)+"exec "+line)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+dir, "KUBECONFIG="+r.kube.Kubeconfig)
		return rig.Start(t, cmd)
	}
	for line := range strings.Lines(r.notes) {
		line, isCommand := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "  ")
		switch {
		case !isCommand:
		case strings.Contains(line, " rollout status "):
			shell(line + " --watch=false").Succeed()
		case execLine.MatchString(line):
			m := execLine.FindStringSubmatch(line)
			pod := r.pods[m[1]+"/"+m[2]+"-0"]
			c := containers(pod)[slices.IndexFunc(containers(pod), func(c corev1.Container) bool { return c.Name == m[3] })]
			natstest.Eventually(t, func() error {
				if output, err := r.command(pod, c, strings.Fields(m[4])...).CombinedOutput(); err != nil {
					return fmt.Errorf("%s: %w\n%s", line, err, bytes.TrimSpace(output))
				}
				return nil
			})
		case forwardLine.MatchString(line):
			m := forwardLine.FindStringSubmatch(line)
			one, _, _ := strings.Cut(r.resolve(m[2]+"."+m[1]+".svc", m[4]), ",")
			forwarded = []string{"localhost:" + m[3], one}
		case line == "nodetrail tail":
			tail := shell(line)
			natstest.Eventually(t, func() error {
				if poke(); !strings.Contains(tail.Stdout(), node) {
					return fmt.Errorf("tail has not printed %s", node)
				}
				return nil
			})
			tail.Stop()
		case strings.HasPrefix(line, "nodetrail "):
			shell(line).Succeed()
		default:
			setup += line + "\n"
		}
	}
	if records := rig.Output(t, "replay", "--bundle", filepath.Join(dir, "incident.bundle")); !strings.Contains(records, node) {
		t.Errorf("the exported incident lacks %s:\n%s", node, records)
	}
}

// poker returns a function that changes a node's labels each time.
func poker(kube *rig.Kube, node string) func() {
	n := 0
	return func() {
		n++
		kube.PatchNode(node, fmt.Sprintf(`{"metadata": {"labels": {"poke": "%d"}}}`, n))
	}
}
