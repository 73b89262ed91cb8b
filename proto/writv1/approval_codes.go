package writv1

// ApprovalEnd says why an approval is expired.
type ApprovalEnd string

// How an approval can end without a no.
const (
	// EndedUnanswered means that nobody answered in time.
	EndedUnanswered ApprovalEnd = "unanswered"
	// EndedUnused means that the yes was not used in time.
	EndedUnused ApprovalEnd = "unused"
	// EndedRevoked means that the ticket that asked was revoked.
	EndedRevoked ApprovalEnd = "revoked"
	// EndedWithThread means that the thread ended.
	EndedWithThread ApprovalEnd = "thread_ended"
	// EndedWithdrawn means that it was withdrawn.
	EndedWithdrawn ApprovalEnd = "withdrawn"
	// EndedRan means that the call ran without this answer, as under a plan.
	EndedRan ApprovalEnd = "ran"
)

// Values lists the causes.
func (ApprovalEnd) Values() []string {
	return texts(EndedUnanswered, EndedUnused, EndedRevoked, EndedWithThread, EndedWithdrawn, EndedRan)
}

// ApprovalListing chooses the approvals to list.
type ApprovalListing string

// The listings.
const (
	ListPending   ApprovalListing = "pending"
	ListRequested ApprovalListing = "requested"
	ListGranted   ApprovalListing = "granted"
)

// Values lists the listings.
func (ApprovalListing) Values() []string { return texts(ListPending, ListRequested, ListGranted) }

// Labels maps resources to a tool host's names for them.
type Labels map[Resource]string
