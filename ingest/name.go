package ingest

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

const longestName = 63

var (
	validName   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)
	punctuation = regexp.MustCompile(`[^a-z0-9]+`)
)

// CheckName says what is wrong with a cluster's name.
func CheckName(name string) error {
	if len(name) > longestName || !validName.MatchString(name) {
		return errors.New(`a name has at most 63 letters, digits, "-", "_" and ".", and starts and ends with a letter or digit`)
	}
	return nil
}

// NameFromContext makes a cluster's name from a kubeconfig context's, less the
// start of an ARN or a user's name. A pod has no context, and gets "default".
func NameFromContext(context string) string {
	return cmp.Or(dnsLabel(context[strings.LastIndexAny(context, "/@")+1:]), "default")
}

// LeaseName is the name of the Lease for a cluster's ingests.
func LeaseName(cluster string) string { return "nodetrail-" + dnsLabel(cluster) }

// dnsLabel keeps the end of a long name, which is where generated ones differ.
func dnsLabel(text string) string {
	text = punctuation.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[max(0, len(text)-longestName):], "-")
}
