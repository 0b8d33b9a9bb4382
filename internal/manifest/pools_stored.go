package manifest

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodetrail/nodetrail/schemas"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// AppliedBudgets returns the budgets that kubectl apply last sent for a stored
// NodePool, or nil if that is not known. Fields that the API server dropped are still there.
func AppliedBudgets(object []byte) []schemas.Budget {
	var stored struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(object, &stored, lenient) // Either failure leaves no budgets.
	applied, _ := Pool([]byte(stored.Metadata.Annotations[lastApplied]))
	return applied.Budgets
}

// Manifests writes stored objects as YAML documents, without what the API server added to them.
func Manifests(objects [][]byte) (text []byte, err error) {
	for i, object := range objects {
		var u unstructured.Unstructured
		if err := u.UnmarshalJSON(object); err != nil {
			return nil, fmt.Errorf("read object: %w", err)
		}
		unstructured.RemoveNestedField(u.Object, "status")
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", lastApplied)
		for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		if len(u.GetAnnotations()) == 0 {
			u.SetAnnotations(nil)
		}
		document, err := yaml.Marshal(u.Object)
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", u.GetName(), err)
		}
		if i > 0 {
			text = append(text, "---\n"...)
		}
		text = append(text, document...)
	}
	return text, nil
}
